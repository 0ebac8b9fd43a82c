// Package broker assembles one node: it opens the partitions and coordinators, and brings each
// request to them. What a request means is decided in the packages below; what is here knows
// where things are, on this node or another. The same code runs on the real host and in a simulation.
//
// The files, by what they do:
//
//   - Starting and stopping: broker, recover, journal, housekeeping.
//   - Connections: listener, connection*, login and users; limits, receiving, working and
//     inflating bound their memory.
//   - Requests: apis is the table, and each API has a file, api_NAME, that declares the versions
//     that it serves. ask is the way in without a socket. admin and fetch_sessions serve several APIs.
//   - ACLs: access_table has a row for each API, and the other access* files have the rows' guards.
//   - Metadata: controller orders changes, metadata_log follows them, enact acts on them, catalog
//     is the result that requests see, and metadata_lag catches up.
//   - Coordinators: coordinators loads their shards. groups, initial_offsets, transactions,
//     transactional_writes, producer_ids, shares and share_calls join each to the partitions.
//   - Other nodes: cluster* joins and runs a cluster, routing says who leads what, and
//     cluster_calls, leader_calls and backoff carry work to another node.
//   - Looking in: audit*, history*, metrics*, inspect and interventions.
package broker
