#include "ipc/service.h"

#include <errno.h>

#include "ipc/idl.h"

static const char *const interfaces[] = { INTERFACE_NAME, SERVICE_NAME };

static const char service_idl[] =
	"interface " SERVICE_NAME "\n\n"
	"method GetInfo() -> (vendor: string, product: string, version: string, url: string, "
	"interfaces: []string)\n"
	"method GetInterfaceDescription(interface: string) -> (description: string)\n\n"
	"error InterfaceNotFound (interface: string)\n"
	"error MethodNotFound (method: string)\n"
	"error InvalidParameter (parameter: string)\n"
	"error PermissionDenied ()\n"
	"error ExpectedMore ()\n";

struct info {
	const char *vendor;
	const char *product;
	const char *version;
	const char *url;
	struct field_list interfaces;
};

struct interface {
	char interface[128];
};

struct description {
	const char *description;
	struct buffer text;
};

static const struct field info_rows[] = {
	FIELD(struct info, vendor, STRING, ""),	     FIELD(struct info, product, STRING, ""),
	FIELD(struct info, version, STRING, ""),     FIELD(struct info, url, STRING, ""),
	FIELD(struct info, interfaces, STRINGS, ""),
};
static const struct field interface_rows[] = { FIELD(struct interface, interface, TEXT, "") };
static const struct field description_rows[] = { FIELD(struct description, description, LINES,
						       "") };

static const struct field_table info_fields = FIELD_TABLE("Info", struct info, info_rows);
static const struct field_table interface_fields =
	FIELD_TABLE("Interface", struct interface, interface_rows);
static const struct field_table description_fields =
	FIELD_TABLE("Description", struct description, description_rows);

bool service_has_interface(const char *name, size_t length)
{
	for (size_t i = 0; i < ARRAY_SIZE(interfaces); i++)
		if (strlen(interfaces[i]) == length && memcmp(interfaces[i], name, length) == 0)
			return true;
	return false;
}

static int get_info(void *hub, struct call *call)
{
	static const struct info info = { "The hyptraced project",
					  PACKAGE_NAME,
					  PACKAGE_VERSION,
					  "man:hyptraced(8)",
					  { interfaces, ARRAY_SIZE(interfaces) } };

	call->reply = &info;
	return CALL_DONE;
}

static int get_description(void *hub, struct call *call)
{
	const char *name = ((const struct interface *)call->parameters)->interface;
	struct description *reply;

	if (!service_has_interface(name, strlen(name)))
		return call_fail(call, -EPROTONOSUPPORT, "%s", name);
	reply = calloc(1, sizeof(*reply));
	if (!reply)
		return call_fail(call, -ENOMEM, "the daemon is out of memory; try again");

	if (strcmp(name, SERVICE_NAME) == 0)
		buffer_add_string(&reply->text, service_idl);
	else
		idl_write(&reply->text, hub);
	reply->description = buffer_string(&reply->text);
	call->reply = call->state = reply;
	return CALL_DONE;
}

static void free_description(void *hub, struct call *call)
{
	struct description *reply = call->state;

	if (reply)
		buffer_free(&reply->text);
	free(reply);
}

static const struct method methods[] = {
	{ "GetInfo", .reply = &info_fields, .call = get_info },
	{ "GetInterfaceDescription", .parameters = &interface_fields, .reply = &description_fields,
	  .call = get_description, .close = free_description },
};

bool service_find(struct hub *hub, const char *name, struct endpoint *endpoint)
{
	for (size_t i = 0; i < ARRAY_SIZE(methods); i++) {
		if (strcmp(methods[i].name, name) == 0) {
			*endpoint = (struct endpoint){ &methods[i], hub };
			return true;
		}
	}
	return false;
}
