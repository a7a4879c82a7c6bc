"""Chat alerts: the robots, the messages, and sending each message once."""
