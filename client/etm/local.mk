client_sources += client/etm/domain.c client/etm/profile.c
