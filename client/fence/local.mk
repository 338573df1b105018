client_sources += client/fence/domain.c client/fence/why.c
