"""The pool as a Torque admin sees it: a server, queues and nodes, each a record of attributes."""
