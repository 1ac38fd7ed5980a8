"""Reading an OpenAPI or Swagger document as tools. The `openapi` surface runs them."""
