// Package released holds the tests of what every release keeps for later ones: the exported Go API,
// and data directories of each storage format. docs/releases.md states the promises.
//
// What a release has put in testdata is never regenerated or removed. If a test here fails, the change
// would break a user's program or data: mend the change.
package released
