# Tests, linters and benchmarks. Included by GNUmakefile.

UNIT_TESTS := $(patsubst tests/unit/%.c,$(BUILD)/tests/%,$(wildcard tests/unit/*_test.c))
TARGETS := $(patsubst tests/live/programs/%,$(BUILD)/tests/%,$(basename $(wildcard tests/live/programs/*)))
PEERS := $(patsubst tests/live/%.c,$(BUILD)/tests/%,$(wildcard tests/live/*.c)) $(BUILD)/tests/pegged
C_FILES := $(shell find lib cmd integrations tests -name '*.c' -not -path 'tests/data/*')
FORMATTED := $(C_FILES) $(shell find lib cmd integrations tests \( -name '*.h' -o -name '*.cc' \) -not -path 'tests/data/*')
SCRIPTS := .ci/run integrations/packages integrations/demo/run $(wildcard integrations/*/build) integrations/completion/shardkit.bash \
	tests/run tests/guest/boot tests/bench/run tests/fuzz/run \
	$(wildcard tests/*.bash tests/*/*.bash tests/*/*.bats)
JOBS = -j"$$(nproc)"

.PHONY: check test test-programs test-sanitized test-threads fuzz fuzzers lint format typecheck bench

test:
	@integrations/packages install build test deb rpm image
	@$(MAKE) --no-print-directory --silent $(JOBS) all test-programs
	@tests/run $(BUILD) $(ONLY)

# What needs no root and is quick. Cutting a recording at every byte is not.
check:
	@$(MAKE) --no-print-directory --silent $(JOBS) all $(UNIT_TESTS) $(BUILD)/tests/simulate_recorder
	@tests/run $(BUILD) 'unit/|cli/(cases|firefox|golden|history|incidents|interface|project|recording|report|requests|shardcheck|shardmap)' \
		unit/recording

test-programs: programs $(UNIT_TESTS) $(TARGETS) $(PEERS)

test-sanitized:
	@integrations/packages install build test
	@$(MAKE) --no-print-directory --silent $(JOBS) BUILD=$(BUILD)/sanitized CFLAGS='-O1 -g' \
		SANITIZE='-fsanitize=address,undefined -fno-sanitize-recover=all' test-programs
	@SHARDKIT_SANITIZED=1 tests/run $(BUILD)/sanitized $(ONLY)

# ThreadSanitizer needs the address space laid out as it expects.
test-threads:
	@integrations/packages install build test
	@$(MAKE) --no-print-directory --silent $(JOBS) BUILD=$(BUILD)/threads CFLAGS='-O1 -g' SANITIZE=-fsanitize=thread \
		$(BUILD)/threads/bin/shardprof $(BUILD)/threads/bin/sharddemo $(BUILD)/threads/tests/pegged
	@setarch --addr-no-randomize tests/run $(BUILD)/threads live/threads

fuzz:
	@integrations/packages install build fuzz
	@$(MAKE) --no-print-directory --silent $(JOBS) BUILD=$(BUILD)/fuzz CC=clang CFLAGS='-O1 -g' \
		SANITIZE='-fsanitize=fuzzer-no-link,address,undefined,float-cast-overflow -fno-sanitize-recover=all' fuzzers
	@tests/fuzz/run $(BUILD)/fuzz $(ONLY)

fuzzers: $(patsubst tests/fuzz/%.c,$(BUILD)/%,$(wildcard tests/fuzz/*_fuzz.c)) $(BUILD)/seeds

$(BUILD)/%_fuzz: $(BUILD)/obj/tests/fuzz/%_fuzz.o $(BUILD)/obj/tests/fuzz/support.o $(INTERNAL)
	$(LINK) -fsanitize=fuzzer $^ $(LIBS) -o $@

$(BUILD)/seeds: tests/fuzz/seeds.c
	@mkdir -p $(@D)
	$(CC) $< -o $@

# What gets profiled keeps its plain stacks.
$(BUILD)/bin/sharddemo: override SANITIZE =
$(BUILD)/obj/tests/%.o: WARNINGS = -Wall

$(BUILD)/tests/%_test: $(BUILD)/obj/tests/unit/%_test.o $(BUILD)/obj/tests/unit/support.o $(INTERNAL)
	@mkdir -p $(@D)
	$(LINK) $^ $(LIBS) -lcmocka -o $@

$(BUILD)/tests/pegged: $(BUILD)/obj/integrations/example/pegged.o $(INTERNAL)
	@mkdir -p $(@D)
	$(LINK) $^ $(LIBS) -o $@

$(BUILD)/tests/old_client: $(BUILD)/obj/tests/live/old_client.o $(BUILD)/lib/$(SHARED)
	$(LINK) $< -L$(BUILD)/lib -lshardkit -Wl,-rpath,'$$ORIGIN/../lib' -o $@

$(BUILD)/tests/%: $(BUILD)/obj/tests/live/%.o $(INTERNAL)
	@mkdir -p $(@D)
	$(LINK) $^ $(LIBS) -o $@

$(BUILD)/tests/%: tests/live/programs/%.c
	@mkdir -p $(@D)
	$(CC) -D_GNU_SOURCE -O2 -g $< -pthread -o $@

$(BUILD)/tests/%: tests/live/programs/%.cc
	@mkdir -p $(@D)
	$(CXX) -std=c++17 -O2 -g $< -Wl,-z,now -o $@

lint:
	@integrations/packages install build test lint
	clang-format --dry-run --Werror $(FORMATTED)
	shellcheck -x $(SCRIPTS)
	@$(MAKE) --no-print-directory --silent --keep-going $(JOBS) $(C_FILES:%=$(BUILD)/tidy/%.ok) $(BUILD)/tidy/c++.ok

$(BUILD)/tidy/%.c.ok: %.c .clang-tidy $(filter %.h,$(FORMATTED)) | $(GENERATED)
	@mkdir -p $(@D)
	clang-tidy --quiet $< -- $(COMPILE) 2>/dev/null
	@touch $@

$(BUILD)/tidy/c++.ok: $(filter %.cc,$(FORMATTED)) .clang-tidy
	@mkdir -p $(@D)
	clang-tidy --quiet $(filter %.cc,$^) -- -std=c++17 2>/dev/null
	@touch $@

format:
	clang-format -i $(FORMATTED)

typecheck:
	@integrations/packages install build lint
	@for compiler in gcc clang; do \
		echo "$$compiler $(WARNINGS) -Werror"; \
		$(MAKE) --no-print-directory --silent $(JOBS) BUILD=$(BUILD)/$$compiler CC=$$compiler WERROR=-Werror programs \
			$(BUILD)/$$compiler/tests/pegged || exit; \
	done

bench:
	@integrations/packages install build bench
	@$(MAKE) --no-print-directory --silent $(JOBS) programs $(TARGETS) $(PEERS)
	@tests/bench/run $(BUILD) $(ONLY)
