// Package bench holds the benchmarks behind docs/evidence.md. Each measures
// Mockryx and its baseline in the same run, and reports their ratio.
package bench
