greeting: hello
# Makes the chart fail with this message.
fail: ""
# Adds a Job that Helm waits for.
hook: false
