/* The markers of the __enzyme_* calls. Only their names count: none needs a definition. */
#pragma once

/* Before an argument. */
extern int enzyme_const, enzyme_out, enzyme_dup, enzyme_dupnoneed, enzyme_dupv, enzyme_dupnoneedv;
extern int enzyme_byref, enzyme_not_overwritten;

/* Before an argument of __enzyme_batch. */
extern int enzyme_scalar, enzyme_vector, enzyme_buffer;

/* About the result. */
extern int enzyme_primal_return, enzyme_noret, enzyme_const_return, enzyme_active_return, enzyme_dup_return;

/* About the whole call. */
extern int enzyme_width, enzyme_interleave, enzyme_runtime_activity, enzyme_strong_zero;
extern int enzyme_tape, enzyme_allocated, enzyme_nofree, enzyme_checkpoint;
