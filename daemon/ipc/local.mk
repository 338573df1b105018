noinst_LIBRARIES += libipc.a
libipc_a_SOURCES = \
	daemon/ipc/acceptor.c daemon/ipc/acceptor.h \
	daemon/ipc/http.c daemon/ipc/http.h \
	daemon/ipc/idl.c daemon/ipc/idl.h \
	daemon/ipc/listen.c daemon/ipc/listen.h \
	daemon/ipc/methods.c daemon/ipc/methods.h \
	daemon/ipc/parameters.c daemon/ipc/parameters.h \
	daemon/ipc/server.c daemon/ipc/server.h \
	daemon/ipc/service.c daemon/ipc/service.h \
	daemon/ipc/session.c daemon/ipc/session.h \
	daemon/ipc/varlink.c daemon/ipc/varlink.h
