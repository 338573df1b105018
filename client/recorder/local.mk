client_sources += client/recorder/diff.c client/recorder/domain.c client/recorder/export.c client/recorder/incidents.c client/recorder/mark.c client/recorder/record.c client/recorder/top.c
