#include "saving.h"

#include <elf.h>
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "common/file.h"

/* For the signal handler. One file is saved at a time. */
static struct draft *volatile unfinished;

static void remove_unfinished(int number)
{
	if (unfinished)
		draft_discard(unfinished);
	raise(number);
}

/* A signal that the verb handles itself, or that is ignored, stays so. */
static void remove_on_signal(struct draft *draft)
{
	static const int numbers[] = { SIGINT, SIGTERM, SIGHUP };
	const struct sigaction action = { .sa_handler = remove_unfinished,
					  .sa_flags = SA_RESETHAND };
	struct sigaction old;

	unfinished = draft;
	for (size_t i = 0; i < ARRAY_SIZE(numbers); i++)
		if (sigaction(numbers[i], NULL, &old) == 0 && old.sa_handler == SIG_DFL)
			sigaction(numbers[i], &action, NULL);
}

static FILE *open_draft(struct saving *saving)
{
	mode_t mask = umask(0);
	int fd;

	umask(mask);
	fd = draft_open(&saving->draft, saving->path, 0666 & ~mask);
	if (fd < 0)
		return NULL;
	remove_on_signal(&saving->draft);
	return fdopen(fd, "w");
}

static bool is_special(const char *path)
{
	struct stat existing;

	return lstat(path, &existing) == 0 && !S_ISREG(existing.st_mode);
}

static const struct target *protected;

void saving_protect(const struct target *target)
{
	protected = target;
}

static bool lies_under(const char *path, const char *folder)
{
	CLEANUP(cleanup_free) char *file = realpath(path, NULL), *above = realpath(folder, NULL);
	size_t length = above ? strlen(above) : 0;

	return file && above && strncmp(file, above, length) == 0 &&
	       (file[length] == '/' || length == 1);
}

static bool is_read_by(const char *input, const char *path, const struct stat *output)
{
	struct stat status;

	if (!input ||
	    (strcmp(input, "-") ? stat(input, &status) : fstat(STDIN_FILENO, &status)) < 0)
		return false;
	if (S_ISDIR(status.st_mode))
		return strcmp(path, "-") != 0 && lies_under(path, input);
	return status.st_dev == output->st_dev && status.st_ino == output->st_ino;
}

/* Which binaries and debug files a replay reads is not known here, and no output is one. */
static bool is_elf(const char *path)
{
	char magic[SELFMAG + 1];

	file_read(magic, sizeof(magic), "%s", path);
	return strcmp(magic, ELFMAG) == 0;
}

static bool would_lose_an_input(const char *path)
{
	bool standard = strcmp(path, "-") == 0, input;
	struct stat output;

	if (!protected || (standard ? fstat(STDOUT_FILENO, &output) : stat(path, &output)) < 0 ||
	    !S_ISREG(output.st_mode))
		return false;
	input = is_read_by(protected->file, path, &output) ||
		is_read_by(protected->config, path, &output);
	for (const char *const *more = protected->more_files; more && *more; more++)
		input = input || is_read_by(*more, path, &output);
	if (!input && (standard || !is_elf(path)))
		return false;
	fail("%s is %s, and is left alone; name another file to write",
	     standard ? "standard output" : path,
	     input ? "an input" : "a program or its debug file");
	return true;
}

static bool check_begun(const struct saving *saving)
{
	if (!saving->file)
		fail("cannot write %s: %s; name a file in a folder that you may write to",
		     saving->path, strerror(errno));
	return saving->file;
}

bool saving_begin(struct saving *saving, const char *path)
{
	*saving = (struct saving){ .path = path };
	if (would_lose_an_input(path))
		return false;
	if (!strcmp(path, "-"))
		saving->file = fdopen(fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, 0), "w");
	else
		saving->file = is_special(path) ? fopen(path, "we") : open_draft(saving);
	return check_begun(saving);
}

bool saving_begin_plain(struct saving *saving, const char *path)
{
	*saving = (struct saving){ .path = path };
	if (would_lose_an_input(path))
		return false;
	if (is_special(path)) {
		fail("%s is no plain file, so it is left alone; name another", path);
		return false;
	}
	saving->file = open_draft(saving);
	return check_begun(saving);
}

void saving_write(struct saving *saving, const void *data, size_t size)
{
	saving->bytes += fwrite(data, 1, size, saving->file);
}

bool saving_finish(struct saving *saving)
{
	bool written = !fflush(saving->file) && !ferror(saving->file);

	if (!written || (saving->draft.path[0] && draft_publish(&saving->draft, saving->path))) {
		fail("cannot write %s: %s; free some space, or name another file", saving->path,
		     strerror(errno));
		return false;
	}
	return true;
}

void saving_cleanup(struct saving *saving)
{
	if (saving->file)
		fclose(saving->file);
	draft_discard(&saving->draft);
	unfinished = NULL;
}
