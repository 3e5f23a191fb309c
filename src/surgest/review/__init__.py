"""The review page: a local web app over a workspace or a folder of analysed videos."""
