// Package install tests each way to get Weir, outside the checkout: an archive of `make release`,
// `go install`, and an import in another module. A local git repository stands in for the published one.
package install
