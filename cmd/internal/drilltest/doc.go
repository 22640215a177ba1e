// Package drilltest tests the runner with real parts: HTTP servers, log files and the fake provider. It has only tests.
package drilltest
