"""One module for each public function: read, call, write."""
