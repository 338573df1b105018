#include "ipc/http.h"

#include "core/json.h"

#define JSON "application/json"
#define TEXT "text/plain; charset=utf-8"

struct route {
	const char *path;
	const char *method;
	const char *content_type;
	/* The field of the reply that is the whole body; else the reply is, as JSON. */
	const char *body;
	/* The field of the reply that, when true, makes the status 503. */
	const char *failing;
};

static const struct route routes[] = {
	{ "/snapshot", "Snapshot", JSON },
	{ "/status", "Status", JSON },
	{ "/metrics", "Metrics", "text/plain; version=0.0.4; charset=utf-8", .body = "text" },
	{ "/health", "Health", JSON, .failing = "failing" },
};

struct request {
	char verb[8];
	char path[256];
	bool detail;
};

static void respond(const struct request *request, const char *status, const char *content_type,
		    const char *body, struct buffer *out)
{
	buffer_printf(out, "HTTP/1.1 %s\r\nContent-Type: %s\r\n", status, content_type);
	/* A paged body ends with the connection. */
	if (!strchr(body, JSON_GAP))
		buffer_printf(out, "Content-Length: %zu\r\n", strlen(body));
	buffer_add_string(
		out, "Allow: GET, HEAD\r\nCache-Control: no-store\r\nConnection: close\r\n\r\n");
	if (strcmp(request->verb, "HEAD") != 0)
		buffer_add_string(out, body);
}

static const void *reply_member(const struct session *session, const char *name)
{
	const struct field_table *table = methods_reply_fields(&session->endpoint);

	return field_value(field_find(table, name, strlen(name)), session->call.reply);
}

static void respond_with_reply(const struct session *session, const struct route *route,
			       const struct request *request, struct buffer *out)
{
	CLEANUP(buffer_free) struct buffer json = { 0 };
	bool failing = route->failing && *(const bool *)reply_member(session, route->failing);
	const char *status = failing ? "503 Service Unavailable" : "200 OK";

	if (route->body) {
		respond(request, status, route->content_type,
			*(const char *const *)reply_member(session, route->body), out);
		return;
	}
	session_write_reply(session, &json);
	buffer_add_char(&json, '\n');
	respond(request, status, route->content_type, buffer_string(&json), out);
	out->failed |= json.failed;
}

static void *make_parameters(const struct field_table *table, const struct request *request)
{
	const struct field *detail = table ? field_find(table, "detail", strlen("detail")) : NULL;
	char *parameters = calloc(1, table ? table->size : 1);

	if (parameters && table)
		field_clear(table, parameters);
	if (parameters && detail)
		*(bool *)(parameters + detail->offset) = request->detail;
	return parameters;
}

/* False if the request has to wait for the replay. */
static bool get(struct session *session, const struct request *request, struct buffer *out)
{
	const struct route *route = routes;
	struct endpoint endpoint;
	void *parameters;

	while (route < routes + ARRAY_SIZE(routes) && strcmp(route->path, request->path) != 0)
		route++;
	if (route == routes + ARRAY_SIZE(routes) ||
	    !methods_find(session->hub, route->method, &endpoint)) {
		respond(request, "404 Not Found", TEXT,
			"The paths are /snapshot, /status, /metrics and /health.\n", out);
		return true;
	}
	if (!session_may_call(session, &endpoint))
		return false;

	parameters = make_parameters(endpoint.method->parameters, request);
	if (parameters && session_begin_call(session, &endpoint, parameters) == CALL_DONE)
		respond_with_reply(session, route, request, out);
	else
		respond(request, "500 Internal Server Error", TEXT,
			"The daemon is out of memory; try again.\n", out);
	session_finish_call(session, out);
	return true;
}

static bool parse_request_line(const char *input, size_t length, struct request *request)
{
	char line[sizeof(*request) + 32];
	char *query;
	int end = 0;

	snprintf(line, sizeof(line), "%.*s", (int)length, input);
	if (sscanf(line, "%7[A-Z] %255s HTTP/1.%n", request->verb, request->path, &end) != 2 ||
	    !end)
		return false;

	query = strchr(request->path, '?');
	if (query) {
		*query++ = '\0';
		request->detail = strcmp(query, "detail") == 0 || strcmp(query, "detail=1") == 0 ||
				  strcmp(query, "detail=true") == 0;
	}
	return true;
}

size_t http_serve(struct session *session, const char *input, size_t length, bool at_end,
		  struct buffer *out)
{
	const char *line_end = memchr(input, '\n', length);
	bool whole =
		at_end || memmem(input, length, "\n\r\n", 3) || memmem(input, length, "\n\n", 2);
	struct request request = { 0 };

	if ((line_end || at_end) &&
	    !parse_request_line(input, line_end ? (size_t)(line_end - input) : length, &request))
		respond(&request, "400 Bad Request", TEXT,
			"Send an HTTP request, such as GET /snapshot; see hyptraced(8).\n", out);
	else if (!whole && length >= REQUEST_LIMIT_BYTES)
		respond(&request, "431 Request Header Fields Too Large", TEXT,
			"A request may have 8192 bytes at most.\n", out);
	else if (whole && strcmp(request.verb, "GET") != 0 && strcmp(request.verb, "HEAD") != 0)
		respond(&request, "405 Method Not Allowed", TEXT, "HTTP only reads; use GET.\n",
			out);
	else if (!whole || !get(session, &request, out))
		return 0;

	session->closing = true;
	return length;
}
