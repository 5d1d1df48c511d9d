// Without validatorUrl: null, it would show a badge from another host.
SwaggerUIBundle({ url: "openapi.json", dom_id: "#schema", validatorUrl: null });
