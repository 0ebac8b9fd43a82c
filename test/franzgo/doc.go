// Package franzgo runs the integration tests of the franz-go client against
// Weir, unmodified, from the module cache.
package franzgo
