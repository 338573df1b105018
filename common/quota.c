#include "common/quota.h"

static struct quota_file *oldest(struct quota_file *files, size_t count, bool second_kind)
{
	struct quota_file *other = NULL;

	for (struct quota_file *file = files; file < files + count; file++) {
		if (!file->goes && file->second_kind == second_kind)
			return file;
		if (!file->goes && !other)
			other = file;
	}
	return other;
}

uint64_t quota_choose(struct quota quota, struct quota_file *files, size_t count)
{
	size_t candidates = count - (count && quota.keeps_newest);
	uint64_t bytes[2] = { 0 }, counts[2] = { 0 };

	for (size_t i = 0; i < count; i++) {
		bytes[files[i].second_kind] += files[i].bytes;
		counts[files[i].second_kind]++;
	}
	for (size_t left = count; left > quota.files || bytes[0] + bytes[1] > quota.bytes; left--) {
		const uint64_t *taken = left > quota.files ? counts : bytes;
		struct quota_file *file = oldest(files, candidates, taken[1] > taken[0]);

		if (!file)
			break;
		file->goes = true;
		bytes[file->second_kind] -= file->bytes;
		counts[file->second_kind]--;
	}
	return bytes[0] + bytes[1];
}
