# Builds each example against the header that "make install" put under PREFIX.
PREFIX ?= /usr/local
CFLAGS ?= -O2 -Wall -Wextra

all: $(patsubst %.c,%.so,$(wildcard *.c))

%.so: %.c arrays.h
	$(CC) $(CFLAGS) -I$(PREFIX)/include -fPIC -fvisibility=hidden -shared -o $@ $<

clean:
	rm -f *.so

.PHONY: all clean
