"""The formats that genotypes come in. Each gives `typings.Typed`."""
