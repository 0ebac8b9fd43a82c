// Package broker assembles one node from the packages below it, starts and stops it, and does its
// housekeeping. It decides nothing about a request. The same code runs on the real host and in a simulation.
package broker
