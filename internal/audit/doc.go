// Package audit folds the broker's events into findings: the offsets that a group
// skipped or was served twice. docs/audit.md has the rules.
//
// It takes events, a reader of logs and a store (env.go), and knows nothing else of a broker.
// Observing only updates a model, under one lock. A task then checks what the model
// suspects against the log, and stores what is left.
//
// The model answers three questions, in this order:
//
//   - Who is reading? A Fetch names no group, so streams.go follows each connection through
//     each partition, lanes.go tells apart the readers on one connection, and sharing.go knows which client ids have several.
//     search.go and moves.go offer those streams to a partition's owner, and
//     candidates.go and vouching.go narrow them down. referrals.go follows them to other replicas.
//   - What did the owner pass, or get again? verdicts.go and accounting.go compare its
//     streams with the group's progress. commits.go and seeks.go judge its commits, and transactions.go and aborts.go its transactions.
//   - Was that to be expected? trouble.go remembers the deaths, evictions and refused
//     commits after which it is not.
//
// Where the model cannot tell, it makes a blind spot and no finding, and a Gate does not pass.
// gaps.go has the crashes and changes of leader that cause most of those.
package audit
