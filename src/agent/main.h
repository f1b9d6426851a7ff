/* An agent that a remote shell started: its link to the parent, on stdin and stdout and then on TCP. */
#ifndef AGENT_MAIN_H
#define AGENT_MAIN_H

/* For `mpilite --agent [identity | sent]`. Returns the exit status. */
int agent_main(int argc, char **argv);

#endif
