// Package agent drills a gateway on every deploy event, and answers on the bus.
//
// [New] joins the bus and [Agent.Run] takes deploys. [Announce] and [Await]
// are the pipeline's side, and [ReadReport] fetches what was stored.
// The life of one deploy is the function answer.
//
// # Stored formats
//
// Each JSON value also has "format": 1. A lane is a hash of service, environment and any namespace.
//
//	MOCKRYX_REPORTS
//	  RUN.SUFFIX.json.gz  the JSON report, in gzip
//	  checkpoint.HASH     what a dashboard has read so far; without it, the next start reads it all again
//	MOCKRYX_INDEX
//	  report.LANE.RUN     {run_id, lane, object, baseline, deployed_at, sequence}
//	  closed.RUN          empty once the run has begun, and JSON once its events are published
//	  passed.RUN          JSON once a gate has handed out its pass
//	  watch.HASH          {service, namespace, environment, within, uptime_ms}: a trigger, dated by its first use
//	  signout.ID          {session}: a session of the dashboard that has ended
//	MOCKRYX_LEASES
//	  LANE                a random token
//	  checkpoint.HASH     the same, while one is being saved
//	  agent.HASH.ID       {id, routes}: a running agent's triggers
//	  progress.RUN        {run_id, done, left}: how far a run has come
package agent
