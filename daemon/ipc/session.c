#include "ipc/session.h"

#include <ctype.h>

#include "common/text.h"
#include "core/json.h"
#include "ipc/http.h"
#include "ipc/varlink.h"

static size_t count_padding(const char *input, size_t length)
{
	size_t count = text_bom(input, length);

	while (count < length && (!input[count] || isspace((unsigned char)input[count])))
		count++;
	return count;
}

size_t session_serve(struct session *session, const char *input, size_t length, bool at_end,
		     struct buffer *out)
{
	size_t padding = count_padding(input, length);

	if (padding || !length)
		return padding;
	if (session->http_only || isupper((unsigned char)input[0]))
		return http_serve(session, input, length, at_end, out);
	return varlink_serve(session, input, length, at_end, out);
}

bool session_may_stall(const struct session *session)
{
	return session->wants_replay ||
	       (session_is_busy(session) && strcmp(session->endpoint.method->name, "Stream") == 0);
}

bool session_may_call(struct session *session, const struct endpoint *endpoint)
{
	if (session->hub->environment.live || session->hub->ended)
		return true;
	session->wants_replay = true;
	return endpoint->method->flags & METHOD_FOLLOWS;
}

int session_begin_call(struct session *session, const struct endpoint *endpoint, void *parameters)
{
	if (session->refresh)
		session->refresh(session->owner);
	session->endpoint = *endpoint;
	session->parameters = parameters;
	session->call = (struct call){
		.parameters = parameters,
		.now_ns = session->hub->now_ns,
		.fd = session->fd,
		.uid = session->uid,
		.root = session->root,
		.ended = session->hub->ended,
	};
	return endpoint->method->call(endpoint->self, &session->call);
}

int session_continue_call(struct session *session)
{
	session->call.now_ns = session->hub->now_ns;
	session->call.ended = session->hub->ended;
	return session->endpoint.method->next(session->endpoint.self, &session->call);
}

static unsigned int shown_to(const struct session *session)
{
	return (session->root ? FIELD_ROOT_ONLY : 0) | (session->call.detail ? FIELD_DETAIL : 0) |
	       (session->call.paged ? FIELD_PAGED : 0);
}

void session_write_reply(const struct session *session, struct buffer *out)
{
	const struct field_table *table = methods_reply_fields(&session->endpoint);

	if (table && session->call.reply)
		json_write(out, table, session->call.reply, shown_to(session));
	else
		buffer_add_string(out, "{}");
}

void session_finish_call(struct session *session, struct buffer *out)
{
	const char *gap = session->call.paged && out->length ?
				  memchr(out->data, JSON_GAP, out->length) :
				  NULL;

	buffer_reset(&session->rest);
	if (gap) {
		buffer_add(&session->rest, gap, out->data + out->length - gap);
		out->length = gap - out->data;
		out->failed |= session->rest.failed;
	}
	if (!session_is_paging(session))
		session_end_call(session);
}

void session_write_page(struct session *session, struct buffer *out)
{
	const struct endpoint *endpoint = &session->endpoint;
	const struct field_table *table;
	struct field_list page;

	if (session->refresh)
		session->refresh(session->owner);
	page = endpoint->method->page(endpoint->self, &session->call, session->gap, &table);
	for (size_t i = 0; i < page.count; i++) {
		buffer_add_char(out, ',');
		json_write(out, table, (const char *)page.items + i * table->size,
			   shown_to(session));
	}
	if (page.count)
		return;
	session->gap++;
	buffer_add(out, session->rest.data + 1, session->rest.length - 1);
	session_finish_call(session, out);
}

void session_end_call(struct session *session)
{
	const struct method *method = session->endpoint.method;

	if (method && method->close)
		method->close(session->endpoint.self, &session->call);
	session->endpoint.method = NULL;
	buffer_free(&session->rest);
	session->gap = 0;
	free(TAKE_PTR(session->parameters));
	json_decref(TAKE_PTR(session->request));
}
