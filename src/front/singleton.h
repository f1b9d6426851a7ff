/* The rank that stands for a program which was started alone; see cli/singleton.c. */
#ifndef FRONT_SINGLETON_H
#define FRONT_SINGLETON_H

/* Carries PMI between the program's port and PMI_FD, until the program closes it. Returns the exit status. */
int singleton_main(const char *port, const char *pid);

#endif
