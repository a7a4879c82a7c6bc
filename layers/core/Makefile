# `sam build` runs this. On Windows, python.org's installer gives `py` and no `python3.13`.
build-CoreLayer:
ifeq ($(OS),Windows_NT)
	py -3.13 build_layer.py "$(ARTIFACTS_DIR)" || python3.13 build_layer.py "$(ARTIFACTS_DIR)"
else
	python3.13 build_layer.py "$(ARTIFACTS_DIR)"
endif
