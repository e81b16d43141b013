/* The C library's heap, set up for a large subnet. */
#pragma once

/* Call it before starting any thread. */
void heap_tune(void);
/* Extends the tuning to what the heap has grown by. It is cheap; call it from one thread only. */
void heap_follow_growth(void);
