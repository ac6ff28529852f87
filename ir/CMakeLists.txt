add_component(ir USES support)
