/* A header needs no other before it, and can be included twice. */
#include HEADER
#include HEADER

extern int not_an_empty_file;
