image: ""
upstream: 192.0.2.1:5301
# One more line in the server block.
plugins: ""
