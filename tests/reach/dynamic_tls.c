/* Too large for the spare room in static TLS, so each thread gets it from malloc. */
__thread void *dynamic_slots[4096];
