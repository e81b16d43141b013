# make test-pages   the pages of sqlsm-web in headless Chromium, on the real programs and ibsim; it has T too
# make lint-pages   ESLint, Prettier and TypeScript's checker; `make lint` includes it
# make bench-pages  each page's data and the map, on a fat tree of RADIX; `make bench` includes it
# make screenshot   docs/pages.png, from the demo

# Debian's npm brings some 400 packages, so one that is there already is left to serve.
PAGE_PACKAGES := chromium-headless-shell $(if $(shell command -v npm),,nodejs npm)
CHECK_PACKAGES += $(PAGE_PACKAGES)
NODE_TOOLS := node_modules/.package-lock.json
SCRIPTS := $(wildcard tools/web/pages/*.js tests/pages/*.js) eslint.config.js
FORMATTED := $(SCRIPTS) $(wildcard tools/web/pages/*.css tools/web/pages/*.html tools/web/*.ts)

.PHONY: test-pages lint-pages format-pages bench-pages screenshot
$(NODE_TOOLS): package-lock.json
	npm ci --ignore-scripts --no-audit --no-fund

test-pages: all $(NODE_TOOLS) $(BUILD)/tests/ibsim/member
	SQLSM_BUILD=$(BUILD) node --test --test-concurrency=$(JOBS) --test-reporter=spec \
		$(wildcard tests/pages/*$(T)*_test.js)

lint: lint-pages
lint-pages: $(NODE_TOOLS)
	@node_modules/.bin/prettier --log-level warn --check $(FORMATTED)
	@node_modules/.bin/eslint --max-warnings 0 $(SCRIPTS)
	node_modules/.bin/tsc

format: format-pages
format-pages: $(NODE_TOOLS)
	@node_modules/.bin/prettier --log-level warn --write $(FORMATTED)

bench-pages: all $(NODE_TOOLS)
	printf '\nPages\n' && SQLSM_BUILD=$(BUILD) node tests/pages/bench.js $(RADIX)

screenshot:
	@scripts/install-packages.sh $(BUILD_PACKAGES) $(IBSIM_PACKAGES) $(PAGE_PACKAGES) fonts-inter
	@$(MAKE) -s -j$(JOBS) all $(NODE_TOOLS)
	SQLSM_BUILD=$(BUILD) scripts/demo.sh node tests/pages/screenshot.js docs/pages.png >/dev/null
