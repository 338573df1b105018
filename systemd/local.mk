templated += systemd/hyptraced.service
systemdunit_DATA += systemd/hyptraced.service
dist_systemdunit_DATA += systemd/hyptraced.socket

sysusersdir = $(prefix)/lib/sysusers.d
dist_sysusers_DATA = systemd/sysusers/hyptraced.conf
