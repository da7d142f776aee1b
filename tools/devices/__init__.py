"""edgecervix on emulated devices. `make test-devices` runs the tests in this folder."""
