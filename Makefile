# Programs come from PATH or $TOOLS_PATH, or else are installed into .tools/: see scripts/with-tools.
# KUBERNETES_VERSION=1.30.3 picks the control plane's release. ARGS goes to cargo: make test ARGS=placement
# COREDNS=/path/to/coredns is the binary that truth, test-node and differential run.
WITH := scripts/with-tools
# More than a small machine has cores, since many tests wait on a server's clock.
TEST_THREADS ?= 6
FUZZ_SECONDS ?= 600
FUZZ_TARGETS ?= corefile review
SCRIPTS := .ci/run $(wildcard scripts/*) tests/node/build-images tests/node/isolate

.PHONY: help test demo test-node truth bench soak differential fuzz generate lint

help: ## List these targets
	@awk -F ':.*## ' '/^[a-z-]+:.*## / { printf "  make %-13s %s\n", $$1, $$2 }' Makefile

test: ## Run the unit, binary and end-to-end tests (no root, no container engine)
	RUST_TEST_THREADS=$(TEST_THREADS) $(WITH) kubernetes,helm,coredns,promtool cargo test --locked --no-fail-fast $(ARGS)

demo: ## Start a control plane with the guard; see kubectl refused and a pod mutated
	@$(WITH) kubernetes,helm cargo test --locked --quiet --test demo

test-node: ## As root: build the image, and test it on a real kubelet with real CoreDNS
	tests/node/isolate true
	$(WITH) coredns tests/node/build-images target/tmp/images pause coredns dnsguard
	$(WITH) kubernetes,node,helm,coredns cargo test --locked --test node \
		--config 'target."cfg(unix)".runner = "tests/node/isolate"' -- --nocapture --skip truth

truth: export TRUTH_DIRECTIVES := $(CURDIR)/target/tmp/directives.json
truth: ## As root: record what writes do to real DNS (those not yet recorded), and score the rules by it
	tests/node/isolate true
	$(WITH) coredns tests/node/build-images target/tmp/images pause coredns
	$(WITH) coredns cargo test --locked --lib a_directive_is_written
	$(WITH) kubernetes,node,coredns cargo test --locked --test node \
		--config 'target."cfg(unix)".runner = "tests/node/isolate"' -- --nocapture truth
	cargo test --locked --lib truth -- --nocapture

bench: ## Measure CPU, latency and memory, against OPA and at 5,000 nodes
	$(WITH) kubernetes,helm,opa cargo bench --locked --bench cost -- $(ARGS)

soak: ## Run the guard for 30 minutes under churn
	$(WITH) kubernetes,helm,opa cargo bench --locked --bench cost -- soak $(ARGS)

differential: ## Compare the Corefile checker with a real CoreDNS, at full length
	DNSGUARD_DIFFERENTIAL_CASES=2000 $(WITH) coredns cargo test --locked --lib differential -- --nocapture

fuzz: ## Fuzz each target for FUZZ_SECONDS (needs cargo-fuzz and a nightly toolchain)
	for target in $(FUZZ_TARGETS); do \
		mkdir -p fuzz/corpus/$$target && cargo +nightly fuzz run --sanitizer none $$target \
			fuzz/corpus/$$target fuzz/seeds/$$target -- -max_total_time=$(FUZZ_SECONDS) -timeout=10 || exit; \
	done

generate: ## Rewrite all that follows from the tables of kinds and rules: chart, schemas, manifests and docs
	DNSGUARD_GENERATE=1 cargo test --locked --quiet --lib generated
	cargo build --locked
	cargo run --quiet -- explain --markdown >docs/rules.md
	cargo run --quiet -- schema >docs/policy.schema.json
	$(WITH) helm scripts/render-manifests deploy/manifests

lint: ## Run rustfmt, clippy, shellcheck, actionlint and helm lint
	cargo fmt --check
	cargo check --locked
	cargo clippy --locked --all-targets -- -D warnings
	cargo clippy --locked --test demo --test node -- -D warnings
	$(WITH) shellcheck shellcheck $(SCRIPTS)
	$(WITH) shellcheck,actionlint actionlint
	$(WITH) helm helm lint --strict deploy/helm/dnsguard
