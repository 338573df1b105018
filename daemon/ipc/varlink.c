#include "ipc/varlink.h"

#include <errno.h>

#include "core/json.h"
#include "ipc/parameters.h"
#include "ipc/service.h"

#define EXAMPLE "send {\"method\":\"" INTERFACE_NAME ".Status\"} and a newline"

struct request {
	const char *method;
	json_t *parameters;
	int more;
	int oneway;
};

static void write_error(const struct session *session, const char *error, const char *key,
			const char *value, struct buffer *out)
{
	if (session->oneway)
		return;
	buffer_printf(out, "{\"error\":\"%s\",\"parameters\":{", error);
	if (key) {
		buffer_printf(out, "\"%s\":", key);
		json_write_name(out, value, strlen(value));
	}
	buffer_add_string(out, "}}");
	buffer_add_char(out, session->terminator);
}

static void write_failure(const struct session *session, int result, struct buffer *out)
{
	static const struct {
		int result;
		const char *error;
		const char *key;
	} errors[] = {
		{ -ENOENT, INTERFACE_NAME ".NotFound", "message" },
		{ -EINVAL, INTERFACE_NAME ".InvalidRequest", "message" },
		{ -EBUSY, INTERFACE_NAME ".Busy", "message" },
		{ -EPROTONOSUPPORT, SERVICE_NAME ".InterfaceNotFound", "interface" },
		{ 0, INTERFACE_NAME ".Failed", "message" },
	};
	size_t i = 0;

	while (errors[i].result && errors[i].result != result)
		i++;
	write_error(session, errors[i].error, errors[i].key,
		    session->call.error[0] ? session->call.error : strerror(-result), out);
}

static void write_result(struct session *session, int result, struct buffer *out)
{
	if (result < 0) {
		write_failure(session, result, out);
	} else if (result != CALL_WAIT && !session->oneway) {
		buffer_add_string(out, "{\"parameters\":");
		session_write_reply(session, out);
		buffer_add_string(out, result == CALL_MORE ? ",\"continues\":true}" : "}");
		buffer_add_char(out, session->terminator);
	}
	if (result != CALL_MORE && result != CALL_WAIT)
		session_finish_call(session, out);
}

bool varlink_continue(struct session *session, struct buffer *out)
{
	int result = session_continue_call(session);

	write_result(session, result, out);
	return result != CALL_WAIT;
}

/* After bytes that are no request, nothing tells where the next one begins. */
static size_t refuse(struct session *session, const char *why, size_t length, struct buffer *out)
{
	char message[400];

	snprintf(message, sizeof(message), "%s; %s", why, EXAMPLE);
	write_error(session, INTERFACE_NAME ".InvalidRequest", "message", message, out);
	session->closing = true;
	return length;
}

static bool find_endpoint(struct session *session, const char *name, struct endpoint *endpoint,
			  struct buffer *out)
{
	const char *dot = strrchr(name, '.');
	CLEANUP(cleanup_free) char *interface = strndup(name, dot ? dot - name : 0);

	if (dot && interface && !service_has_interface(interface, strlen(interface))) {
		write_error(session, SERVICE_NAME ".InterfaceNotFound", "interface", interface,
			    out);
		return false;
	}
	if (dot && interface &&
	    (strcmp(interface, SERVICE_NAME) == 0 ? service_find(session->hub, dot + 1, endpoint) :
						    methods_find(session->hub, dot + 1, endpoint)))
		return true;
	write_error(session, SERVICE_NAME ".MethodNotFound", "method", name, out);
	return false;
}

static void start_call(struct session *session, const struct endpoint *endpoint,
		       const struct request *request, json_t *document, struct buffer *out)
{
	const struct method *method = endpoint->method;
	CLEANUP(cleanup_free)
	void *parameters = calloc(1, method->parameters ? method->parameters->size : 1);
	const char *wrong;

	if (!parameters) {
		write_error(session, INTERFACE_NAME ".Busy", "message", strerror(ENOMEM), out);
	} else if (method->flags & METHOD_ROOT_ONLY && !session->root) {
		write_error(session, SERVICE_NAME ".PermissionDenied", NULL, NULL, out);
	} else if (method->flags & METHOD_STREAMS && (!request->more || request->oneway)) {
		write_error(session, SERVICE_NAME ".ExpectedMore", NULL, NULL, out);
	} else if ((wrong = parameters_read(method->parameters, request->parameters, parameters))) {
		write_error(session, SERVICE_NAME ".InvalidParameter", "parameter", wrong, out);
	} else {
		session->request = json_incref(document);
		write_result(session, session_begin_call(session, endpoint, TAKE_PTR(parameters)),
			     out);
	}
}

/* False if the request has to wait for the replay. */
static bool dispatch(struct session *session, json_t *document, struct buffer *out)
{
	struct request request = { 0 };
	struct endpoint endpoint;
	json_error_t error;

	if (json_unpack_ex(document, &error, 0, "{s:s, s?o, s?b, s?b}", "method", &request.method,
			   "parameters", &request.parameters, "more", &request.more, "oneway",
			   &request.oneway) < 0) {
		refuse(session, error.text, 0, out);
		return true;
	}
	session->oneway = request.oneway;
	if (request.parameters && !json_is_object(request.parameters) &&
	    !json_is_null(request.parameters)) {
		write_error(session, SERVICE_NAME ".InvalidParameter", "parameter", "parameters",
			    out);
	} else if (find_endpoint(session, request.method, &endpoint, out)) {
		if (!session_may_call(session, &endpoint))
			return false;
		start_call(session, &endpoint, &request, document, out);
	}
	return true;
}

static size_t wait_for_more(struct session *session, size_t length, bool at_end, struct buffer *out)
{
	if (length >= REQUEST_LIMIT_BYTES)
		return refuse(session, "a request may have 8192 bytes at most", length, out);
	return at_end ? refuse(session, "the request is cut short", length, out) : 0;
}

size_t varlink_serve(struct session *session, const char *input, size_t length, bool at_end,
		     struct buffer *out)
{
	size_t text_length = strnlen(input, length);
	json_auto_t *document = NULL;
	json_error_t error;
	size_t end;

	session->oneway = false;
	session->terminator = text_length < length ? '\0' : '\n';
	if (!at_end && text_length == length && !memchr(input, '\n', length))
		return wait_for_more(session, length, false, out);

	/* A Varlink request may hold newlines, so only the parser knows its end. */
	document = json_loadb(input, text_length, JSON_DISABLE_EOF_CHECK, &error);
	if (!document && text_length == length && (size_t)error.position == length &&
	    input[length - 1] != '\n')
		return wait_for_more(session, length, at_end, out);
	if (!document && text_length == length &&
	    json_error_code(&error) == json_error_premature_end_of_input)
		return wait_for_more(session, length, at_end, out);
	if (!document)
		return refuse(session, error.text, length, out);

	for (end = error.position; end < text_length && strchr(" \t\r", input[end]);)
		end++;
	if (end == length && !at_end)
		return wait_for_more(session, length, false, out);
	if (end < length && input[end] && input[end] != '\n')
		return refuse(session, "a request must end with a newline or NUL", length, out);
	if (end < length)
		session->terminator = input[end];
	return dispatch(session, document, out) ? end : 0;
}
