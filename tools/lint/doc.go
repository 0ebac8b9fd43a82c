// Package lint holds the house rules, as tests: core packages are deterministic,
// and imports point only down the tiers of the architecture.
package lint
