# Builds the example tools against an installed gpudbg, in any folder:
#
#   PKG_CONFIG_PATH=PREFIX/lib/pkgconfig make -f PATH/TO/Makefile
#   gpudbg run --tools count.so -- ./app
VPATH := $(dir $(lastword $(MAKEFILE_LIST)))
GPUDBG := $(shell pkg-config --cflags gpudbg)
TOOLS := count opcodes memory_trace inject

all: $(TOOLS:=.so) $(TOOLS:=.ptx)

%.so: %.c
	$(CC) -O2 -Wall -Wextra -shared -fPIC $(GPUDBG) $< -o $@

%.ptx: %.cu
	nvcc -arch=compute_75 -rdc=true -ptx $(GPUDBG) $< -o $@
