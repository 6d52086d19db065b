# make CC=enzympy-cc && ./fit
CFLAGS ?= -O2 -Wall
CPPFLAGS += -MMD
LDLIBS += -lm

fit: fit.o decay.o softplus.o

clean:
	$(RM) fit *.o *.d

-include *.d
