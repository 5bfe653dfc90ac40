EXTENSION = rowlog
MODULE_big = rowlog
PGFILEDESC = "rowlog - row change log"

# Where this file is, so that out-of-tree builds find the sources.
here := $(patsubst %/,%,$(dir $(firstword $(MAKEFILE_LIST))))
names = $(sort $(basename $(patsubst $(here)/$(1)%,%,$(wildcard $(here)/$(1)$(2)))))

DATA = rowlog--1.0.sql
DATA_built = rowlog--1.1.sql rowlog--1.0--1.1.sql
OBJS = rowlog.o $(addsuffix .o,$(call names,,src/*/*.c))
PG_CPPFLAGS = -I$(here)/src -I$(includedir_server)/extension
SHLIB_LINK = -lzstd

REGRESS = $(call names,sql/,*.sql)
REGRESS_OPTS = --encoding=UTF8 --no-locale --load-extension=hstore --load-extension=rowlog
ISOLATION = $(call names,specs/,*.spec)
ISOLATION_OPTS = $(REGRESS_OPTS)

PG_CONFIG ?= pg_config

# These install what they need, so they must run without PGXS.
tasks = test test-packed test-assertions test-frameworks sanitize check-install demo demo-shell bench lint format dist deb

ifneq ($(filter-out $(tasks),$(or $(MAKECMDGOALS),all)),)
PGXS := $(shell $(PG_CONFIG) --pgxs)
ifeq ($(wildcard $(PGXS)),)
$(error PGXS not found: install PostgreSQL's server headers, or set PG_CONFIG)
endif
include $(PGXS)

# PostgreSQL 15 would export every name, and modules share one namespace.
ifeq ($(PORTNAME),linux)
SHLIB_LINK += -Wl,--version-script=$(here)/src/exports.map
endif

$(OBJS) $(OBJS:.o=.bc): $(wildcard $(here)/src/*.h $(here)/src/*/*.h) | object-dirs

# Both scripts are joined from the SQL that lies beside each folder's C.
folders := $(filter-out upgrade,$(shell sed '/^\#/d' $(here)/src/folders))
sql_in = $(foreach folder,$(1),$(sort $(wildcard $(here)/src/$(folder)/*.sql)))
sql_named = $(patsubst %,$(here)/src/%.sql,$(1))
upgrade_first = $(call sql_named,upgrade/tools upgrade/dependents upgrade/locks upgrade/privileges upgrade/first)
upgrade_last = $(call sql_named,upgrade/logs install/last upgrade/last)

rowlog--1.1.sql: $(call sql_named,install/header install/first) $(call sql_in,$(folders)) \
	$(call sql_named,install/last)
rowlog--1.0--1.1.sql: $(call sql_named,install/header) $(upgrade_first) $(call sql_in,$(folders)) \
	$(filter-out $(upgrade_first) $(upgrade_last),$(call sql_in,upgrade)) $(upgrade_last)
$(DATA_built):
	cat $^ > $@

object-dirs:
	@mkdir -p $(sort $(dir $(OBJS)))
endif

.PHONY: object-dirs $(tasks)
scripts = $(here)/scripts

test:
	@$(scripts)/test $(TESTS)

test-packed:
	@$(scripts)/test --packed $(TESTS)

test-assertions:
	@$(scripts)/test --assertions $(TESTS)

test-frameworks:
	@$(scripts)/test $(or $(TESTS),frameworks)

sanitize:
	@$(scripts)/test --sanitize $(TESTS)

check-install lint dist deb:
	@$(scripts)/$@

format:
	@$(scripts)/lint --format

demo:
	@$(scripts)/with-server psql -Xq -f $(scripts)/demo.sql

demo-shell:
	@$(scripts)/with-server sh -c 'psql -Xq -f $(scripts)/demo.sql && exec psql'

bench:
	@$(scripts)/with-server $(addprefix -c ,$(SETTINGS)) $(here)/bench/run $(ARGS)
