EXTENSION = rowlog
MODULE_big = rowlog
PGFILEDESC = "rowlog - row change log"

# Where this file is, so that out-of-tree builds find the sources.
here := $(patsubst %/,%,$(dir $(firstword $(MAKEFILE_LIST))))
names = $(sort $(basename $(patsubst $(here)/$(1)%,%,$(wildcard $(here)/$(1)$(2)))))

DATA = $(addsuffix .sql,$(call names,,rowlog--*.sql))
OBJS = rowlog.o $(addsuffix .o,$(call names,,src/*/*.c))
PG_CPPFLAGS = -I$(here)/src -I$(includedir_server)/extension

REGRESS = $(call names,sql/,*.sql)
REGRESS_OPTS = --encoding=UTF8 --no-locale --load-extension=hstore --load-extension=rowlog
ISOLATION = $(call names,specs/,*.spec)
ISOLATION_OPTS = $(REGRESS_OPTS)

PG_CONFIG ?= pg_config
PGXS := $(shell $(PG_CONFIG) --pgxs)
include $(PGXS)

$(OBJS) $(OBJS:.o=.bc): $(wildcard $(here)/src/*.h $(here)/src/*/*.h) | object-dirs

.PHONY: object-dirs
object-dirs:
	@mkdir -p $(sort $(dir $(OBJS)))
