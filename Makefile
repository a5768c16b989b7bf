# `make demo` and `make test` do all set-up themselves.

RUN := scripts/in-env
SIDE_BY_SIDE := $(RUN) python -m pytest --numprocesses 2 --dist loadfile
DEMO_IMAGES := build/demo-images
DATA ?= $(DEMO_IMAGES)

.PHONY: demo test quick setup build lint docs sanitize wheel release check-release test-aarch64 peers bench bench-unedited bench-packages real-packages clean
.NOTPARALLEL:

demo: setup $(filter $(DEMO_IMAGES),$(firstword $(DATA)))
	@printf '\n== The script as it is ==\n'
	.venv/bin/stoker run -- .venv/bin/python examples/train.py "$(DATA)" --save build/demo-stock.pt
	@printf '\n== The same script, with --fix ==\n'
	.venv/bin/stoker run --fix -- .venv/bin/python examples/train.py "$(DATA)" --save build/demo-fix.pt
	@cmp build/demo-stock.pt build/demo-fix.pt && printf '\nBoth runs ended with the same weights, bit for bit.\n'

test: build
	$(RUN) ctest --preset dev --parallel 2 --no-tests=error
	$(SIDE_BY_SIDE) -m 'not alone and not release'
	$(RUN) python -m pytest -m 'alone and not release'

quick: build
	$(RUN) ctest --preset dev --parallel 2 --no-tests=error
	$(SIDE_BY_SIDE) -m 'not alone and not slow and not release'
	$(RUN) python -m pytest -m 'alone and not slow and not release'

setup:
	@scripts/setup

build: setup
	$(RUN) cmake --preset dev --log-level=WARNING
	$(RUN) cmake --build --preset dev

lint: build
	scripts/lint

# The manual, in build/site. With CHECK=1, generated pages that are out of date are an error instead of being rewritten.
docs: setup
	.venv/bin/python -m pip install --quiet -r requirements/docs.txt
	.venv/bin/python scripts/reference-pages $(if $(CHECK),--check)
	.venv/bin/python scripts/check_links.py
	NO_MKDOCS_2_WARNING=1 .venv/bin/python -m mkdocs build --strict

sanitize: setup
	$(RUN) cmake --preset asan --log-level=WARNING
	$(RUN) cmake --build --preset asan
	$(RUN) ctest --preset asan --parallel 2 --no-tests=error
	$(RUN) cmake --preset tsan --log-level=WARNING
	$(RUN) cmake --build --preset tsan --target engine_test
	$(RUN) ctest --preset tsan --parallel 2 --no-tests=error --tests-regex '^engine\.'

# The wheel for Python 3.12 and later, and the stand-alone program. See docs/reference/install.md.
wheel:
	scripts/wheel

release:
	scripts/wheel 3.12 3.11 3.10 3.9

check-release: setup release
	scripts/check-release

test-aarch64: setup
	scripts/test-aarch64

# The loaders that the benchmark compares with, apart from the product's environment but seeing its PyTorch.
peers: setup
	.venv/bin/python -m venv .venv-peers
	.venv/bin/python -c 'import site; print(site.getsitepackages()[0])' \
		> "$$(.venv-peers/bin/python -c 'import site; print(site.getsitepackages()[0])')/product.pth"
	.venv-peers/bin/python -m pip install --quiet -r benchmarks/loaders/peers.txt

real-packages: setup
	.venv/bin/python -m pip install --quiet -r benchmarks/unedited/requirements.txt
	.venv/bin/python -m pip install --quiet --no-deps -r benchmarks/unedited/no-deps.txt

# The table of real packages in docs/performance.md.
bench-packages: real-packages $(filter $(DEMO_IMAGES),$(firstword $(DATA)))
	.venv/bin/python benchmarks/unedited/run.py "$(DATA)" --packages --rounds 3

# Unedited scripts under --fix, beside Pillow-SIMD.
bench-unedited: real-packages $(filter $(DEMO_IMAGES),$(firstword $(DATA)))
	CC="cc -mavx2" .venv/bin/python -m pip install --quiet --no-deps --upgrade --target build/pillow-simd pillow-simd
	.venv/bin/python benchmarks/unedited/run.py "$(DATA)" --pillow-simd build/pillow-simd

bench: build peers $(filter $(DEMO_IMAGES),$(firstword $(DATA)))
	.venv/bin/python benchmarks/loaders/run.py "$(DATA)"

$(DEMO_IMAGES):
	.venv/bin/python examples/make_images.py $@

clean:
	rm -rf build dist
