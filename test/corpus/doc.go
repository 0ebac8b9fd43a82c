// Package corpus runs services through the real `weir verify`. Each service has one classic bug
// under its faulty flag, and that bug's cure without it. Every bug must fail for its own reason,
// and every cure must pass.
//
// The services are in the folders beside this file and in examples/verify. They keep their clients'
// default timeouts. Without flags, the tests run a quick part; `make corpus` runs the whole.
package corpus
