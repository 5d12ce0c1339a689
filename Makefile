PYTHON ?= python3
UV := .tools/bin/uv
BIN := .venv/bin
SERVERS := .tools/servers
NODE := .tools/node
INSTALLED := .venv/.installed
EDGE := .venv-edge
INSTALLS := tests/install
BUILDER ?= podman
BUILD = $(BUILDER) build $(BUILD_FLAGS) --file Containerfile
TAG := 0.1.0
OVERLAY ?= dev

.PHONY: install install-edge servers demo test test-avx2 test-install test-stack test-node test-cluster \
	node-images lint format bench docs lock images image-cuda compile cluster

install: $(INSTALLED)

# A boat's install can predict, serve and fuse. It lacks the training libraries.
install-edge: $(EDGE)/pyvenv.cfg
	serving/install-edge.sh $(UV) $(EDGE)
	$(UV) pip install --quiet --python $(EDGE) --no-deps --editable .

demo: $(INSTALLED)
	@$(BIN)/hydrofleet demo

test: $(INSTALLED)
	$(BIN)/pytest -n 2 --dist loadgroup --ignore tests/stack $(INSTALLS:%=--ignore %)

# Tests training as on a CPU without AVX-512, which uses float32 and other oneDNN kernels.
test-avx2: $(INSTALLED)
	ONEDNN_MAX_CPU_ISA=AVX2 $(BIN)/pytest -n 2 tests/training/test_training.py tests/steps/test_learning.py -k \
		"test_training or two_processes"

test-install: $(INSTALLED)
	$(BIN)/pytest -n 2 --dist loadgroup $(INSTALLS)

servers: $(SERVERS)/.installed $(SERVERS)/bin/promtool

# The tests keep their order, so that the long tutorial does not run last with one core idle.
test-stack: $(INSTALLED) servers
	PATH="$(CURDIR)/$(SERVERS)/bin:$$PATH" $(BIN)/pytest -n 2 --dist loadgroup \
		--no-loadscope-reorder tests/stack

# `node-images` builds the images beforehand, into the folder NODE_IMAGES.
test-node node-images: $(INSTALLED)
	@if tests/node/requirements.sh; then $(MAKE) --no-print-directory $(NODE)/.installed && \
		PATH="$(CURDIR)/$(BIN):$(CURDIR)/$(NODE)/bin:$(CURDIR)/$(SERVERS)/bin:$$PATH" \
		tests/node/run.sh $@; fi

test-cluster: $(INSTALLED)
	HYDROFLEET_PROJECT=test-$$(openssl rand -hex 2) $(BIN)/pytest --exitfirst --verbose tests/cluster

lint: $(INSTALLED)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache --no-logo

format: $(INSTALLED)
	$(BIN)/ruff format .
	$(BIN)/ruff check --fix .

bench: $(INSTALLED)
	for part in trifusion training fusing ingest commands endpoint gpu; do \
		$(BIN)/python benchmarks/$$part.py || exit; \
	done

# To change the build, add BUILDER=docker, REGISTRY=HOST/ or BUILD_FLAGS="--build-arg BASE=IMAGE".
images:
	$(BUILD) --target components --tag $(REGISTRY)hydrofleet-components:$(TAG) .
	$(BUILD) --target serving --tag $(REGISTRY)hydrofleet-serving:$(TAG) .

image-cuda:
	$(BUILD) --target components --build-arg TORCH_BACKEND= \
		--tag $(REGISTRY)hydrofleet-components:$(TAG)-cuda .

compile: $(INSTALLED)
	$(BIN)/hydrofleet compile pipelines/compiled

docs: $(INSTALLED)
	$(BIN)/python docs/generate.py

cluster:
	infra/install.sh $(OVERLAY)

# The lock files have hashes and no URLs, so that they install from any mirror.
# Add UPGRADE=--upgrade for newer versions.
COMPILE = $(UV) pip compile --quiet --universal --python-version $(file <.python-version) \
	--generate-hashes --custom-compile-command "make lock"
# A boat's lock has the same versions, except psutil's. It omits grpcio-tools, which KServe never runs.
lock: $(UV)
	$(COMPILE) $(UPGRADE) pyproject.toml --all-extras --group dev --output-file requirements.lock
	sed -n '/^psutil==/d; /==/s/ \\$$//p' requirements.lock | $(COMPILE) $(UPGRADE) --group edge \
		--constraints - --overrides serving/overrides-edge.txt --no-annotate \
		--no-emit-package grpcio-tools --no-emit-package setuptools \
		--output-file serving/requirements-edge.lock

$(UV):
	$(PYTHON) -m venv .tools
	.tools/bin/pip install --quiet --disable-pip-version-check "uv==0.14.0"

$(SERVERS)/.installed: Makefile | $(UV)
	@command -v micromamba >/dev/null || { echo "Install micromamba, which gets the servers."; exit 1; }
	micromamba create --quiet --yes --prefix "$(CURDIR)/$(SERVERS)" --override-channels \
		--channel conda-forge minio-server=2025.01.20.14.49.07 seaweedfs=4.18 postgresql=17 \
		kubernetes-client=1.34.3 opentofu=1.11.5 \
		terraform-provider-aws=6.46.0
	touch $@

# conda-forge lacks containerd and netavark. Debian's are only unpacked, so that no server starts.
$(NODE)/.installed: Makefile | $(SERVERS)/.installed
	micromamba create --quiet --yes --prefix "$(CURDIR)/$(NODE)" --override-channels \
		--channel conda-forge kubernetes-server=1.34.3 kubernetes-node=1.34.3 etcd=3.4.16 \
		runc=1.4 cni-plugins coredns buildah=1.43
	cd $(NODE) && apt-get download --quiet containerd netavark \
		&& for package in *.deb; do dpkg-deb -x $$package debian; done \
		&& cp debian/usr/bin/* debian/usr/lib/podman/* bin/ && rm -r debian *.deb
	touch $@

# conda-forge has no promtool. This copies an installed one, or else unpacks Debian's package,
# as installing that package would start a server.
$(SERVERS)/bin/promtool: $(SERVERS)/.installed
	if command -v promtool >/dev/null; then cp "$$(command -v promtool)" $@; else \
		cd $(SERVERS) && apt-get download --quiet prometheus && dpkg-deb -x prometheus_*.deb debian \
		&& cp debian/usr/bin/promtool bin/ && rm -r debian prometheus_*.deb; fi

# uv finds the Python that .python-version names, or downloads it.
.venv/pyvenv.cfg $(EDGE)/pyvenv.cfg: .python-version | $(UV)
	$(UV) venv --quiet --clear $(@D)

# Compiled bytecode halves the time that imports take.
$(INSTALLED): pyproject.toml requirements.lock .venv/pyvenv.cfg
	$(UV) pip sync --quiet --python .venv --compile-bytecode requirements.lock
	$(UV) pip install --quiet --python .venv --no-deps --editable .
	$(UV) pip check --quiet --python .venv
	touch $@
