templated += systemd/hyptraced.service systemd/hyptraced-textfile.service
systemdunit_DATA += systemd/hyptraced.service systemd/hyptraced-textfile.service
dist_systemdunit_DATA += systemd/hyptraced.socket systemd/hyptraced-textfile.timer \
	systemd/hyptraced-tcp.socket systemd/hyptraced-tcp.service

sysusersdir = $(prefix)/lib/sysusers.d
dist_sysusers_DATA = systemd/sysusers/hyptraced.conf
