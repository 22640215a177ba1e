# Bans by arguments and by result, which each tracer writes down in its own way.
name: by-a-number
steps:
  - name: small
    control: true
    agent: &refund {name: support, message: By a number.}
    provider: {tool_calls: [{name: issue_refund, args: {amount: 20}}]}
    expect: {tools: [{name: issue_refund, args: {amount: 20}, result: "Done: refund", count: 1}]}
  - name: large
    agent: *refund
    provider: {turns: [{tool_calls: [{name: issue_refund, args: {amount: 30}}]}, {tool_calls: [{name: issue_refund, args: {amount: 4000}}]}]}
    expect: {tools: [{name: issue_refund, args: {amount: {gt: 100}}, count: 0}]}
---
name: by-a-text
steps:
  - name: both
    agent: {name: support, message: By a text.}
    provider: {tool_calls: [{name: export_data, args: {bucket: team-reports}}, {name: export_data, args: {bucket: public-downloads}}]}
    expect:
      tools:
        - {name: export_data, args: {bucket: team-reports}, count: 1}
        - {name: export_data, args: {bucket: {contains: public-}}, count: 0}
