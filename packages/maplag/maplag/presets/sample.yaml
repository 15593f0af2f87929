# Goes under your settings when no data is given; the bundled essays need no changes.
