dist_pkgdata_DATA = conf/alerts.yml conf/dashboard.json \
	conf/hyptraced.conf conf/io.hyptraced.varlink conf/schema.json

completiondir = $(datadir)/bash-completion/completions
dist_completion_DATA = conf/completion/hyptracectl

# A configuration that someone has edited is neither replaced nor removed.
installed_config = $(DESTDIR)$(sysconfdir)/hyptraced/hyptraced.conf
install-data-local:
	$(MKDIR_P) $(installed_config).d
	test -e $(installed_config) || $(INSTALL_DATA) $(srcdir)/conf/hyptraced.conf $(installed_config)

uninstall-local:
	! cmp -s $(srcdir)/conf/hyptraced.conf $(installed_config) || rm $(installed_config)
	-rmdir $(installed_config).d $(DESTDIR)$(sysconfdir)/hyptraced
