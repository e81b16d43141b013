# make option-docs  rewrites the sample and the manual's list from the option table

.PHONY: option-docs
option-docs: $(BUILD)/sqlsmd
	$< -F /dev/null -c etc/sqlsm.conf
	sed -i '/^<!-- `make option-docs`/q' docs/configuration.md
	scripts/option-list.sh markdown <etc/sqlsm.conf >>docs/configuration.md
