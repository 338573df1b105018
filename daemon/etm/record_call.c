/* The method RecordEtm. The file is made whole, unnamed, in the state folder and then sent. */
#include <errno.h>
#include <fcntl.h>

#include "core/memory.h"
#include "etm/machine.h"
#include "etm/methods.h"

#define DURATION_LIMIT_NS (600 * NS_PER_S)
#define SIZE_LIMIT_BYTES (1ULL << 30)

struct parameters {
	uint64_t duration_ns;
	char scope[16];
};

struct recording {
	const char *strobing;
	const char *cut_short;
	struct field_bytes data;

	struct record_request request;
	uint64_t sent;
	uint8_t chunk[CHUNK_BYTES];
};

static const struct field parameter_rows[] = {
	FIELD(struct parameters, duration_ns, NUMBER, "How long to record; at most 10 minutes."),
	FIELD(struct parameters, scope, TEXT, "user, kernel or both; by default as configured."),
};
const struct field_table etm_record_parameter_fields =
	FIELD_TABLE("RecordEtmRequest", struct parameters, parameter_rows);

static const struct field reply_rows[] = {
	FIELD(struct recording, strobing, STRING, "pulse, cycles or timed."),
	FIELD(struct recording, cut_short, STRING, "Why it ended early, if it did."),
	FIELD(struct recording, data, BYTES, "The next piece of the file."),
};
const struct field_table etm_record_reply_fields =
	FIELD_TABLE("RecordEtmPiece", struct recording, reply_rows);

static int scope_of(const struct etm *self, const char *name)
{
	for (int scope = 0; scope_names[scope]; scope++)
		if (strcasecmp(name, scope_names[scope]) == 0)
			return scope;
	return name[0] ? -1 : self->settings->scope;
}

static int check(const struct etm *self, struct call *call, const struct parameters *parameters)
{
	if (!parameters->duration_ns || parameters->duration_ns > DURATION_LIMIT_NS)
		return call_fail(call, -EINVAL, "give a duration of at most 10 minutes");
	if (scope_of(self, parameters->scope) < 0)
		return call_fail(call, -EINVAL, "\"%s\" is no scope; use user, kernel or both",
				 parameters->scope);
	if (!self->environment->live)
		return call_fail(call, -EINVAL,
				 "a replay cannot trace; ask the daemon, without --file");
	if (!machine_has_coresight())
		return call_fail(call, -ENODEV,
				 "no CPU has a CoreSight trace unit; on a board with one, load "
				 "coresight-etm4x");
	if (self->request)
		return call_fail(call, -EBUSY, "another recording is under way; wait for its end");
	return 0;
}

int etm_record_call(void *owner, struct call *call)
{
	const struct parameters *parameters = call->parameters;
	struct recording *recording;
	struct etm *self = owner;
	int result = check(self, call, parameters), fd;

	if (result)
		return result;
	fd = open(self->environment->state_dir, O_TMPFILE | O_RDWR | O_CLOEXEC, 0600);
	if (fd < 0)
		return call_fail(call, -EIO, "no file can be made in %s: %m",
				 self->environment->state_dir);

	call->reply = call->state = recording = memory_new(1, sizeof(*recording));
	recording->request = (struct record_request){ *self->settings, fd, call->fd };
	recording->request.settings.scope = scope_of(self, parameters->scope);
	recording->request.settings.burst_ns = parameters->duration_ns;
	recording->request.settings.burst_bytes = SIZE_LIMIT_BYTES;
	self->request = &recording->request;
	bursts_interrupt(self, call->now_ns);
	self->environment->wake(self->environment->owner, 0);
	return CALL_WAIT;
}

int etm_record_next(void *owner, struct call *call)
{
	struct recording *recording = call->state;
	const struct record_request *request = &recording->request;
	ssize_t got;

	if (!request->ended)
		return CALL_WAIT;
	if (request->session.error == -EBUSY)
		return call_fail(call, -EBUSY,
				 "someone else is using CoreSight; try again when they end");
	if (request->session.error)
		return call_fail(call, -EIO, "%s. %s", request->session.reason,
				 request->session.remedy ?: "");
	got = pread(request->fd, recording->chunk, CHUNK_BYTES, recording->sent);
	if (got < 0)
		return call_fail(call, -EIO, "the recording cannot be read back: %m");

	recording->sent += got;
	recording->strobing = strobing_names[request->session.strobing];
	recording->cut_short = request->cut_short;
	recording->data = (struct field_bytes){ recording->chunk, got };
	return got == CHUNK_BYTES ? CALL_MORE : CALL_DONE;
}

void etm_record_close(void *owner, struct call *call)
{
	struct recording *recording = call->state;
	struct etm *self = owner;

	if (!recording)
		return;
	if (recording->request.started && !recording->request.ended)
		burst_thread_interrupt(self->thread);
	self->request = NULL;
	self->environment->wake(self->environment->owner, 0);
	close(recording->request.fd);
	free(recording);
}
