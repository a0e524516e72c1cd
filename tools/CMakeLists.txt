# The yprof and yprof-host commands.
