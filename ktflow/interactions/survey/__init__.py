"""What only many students' rows can tell: how a log was exported, which columns leak, and which accounts are bots."""
