// Package corpus measures the shipped drills against planted gateways. It has only tests: run "task test:corpus".
//
// gateway_test.go is one sound gateway. Each row of faults_*_test.go and sound_test.go
// changes it a little. The probes of probe_test.go show, without Mockryx, that each fault
// does harm and that no sound row does. corpus_test.go then drills every row, and peer_test.go
// gives some of them to another tool.
//
// The gateway and the probes import nothing else of this module, so that a mistake of ours cannot cancel out.
package corpus
